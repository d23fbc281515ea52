import shutil
import time

import pytest
from helpers import assert_same_run, train
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import atari_dqn
from atari_dqn import InputError
from atari_dqn.runs.log_files import as_rows, last_row, parse_log, read_log

CLEAN = "step,seconds,env,score,length,truncated\n256,1.5,0,64.69,10,0\n1008,2.5,0,3,12,0\n1008,2.5,1,9,11,\n"
HEADER, *ROWS = CLEAN.splitlines()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("256", "256.0"),
        CLEAN.replace("1008", '"1,008"'),
        CLEAN.replace("11,", "11,n/a"),
        CLEAN.replace("\n", "\r\n,,,,,\r\n\r\n"),
        CLEAN.rstrip(),
        "My run\n" + CLEAN.replace(",", ";").replace(".", ","),
        CLEAN + "2000,3.",
        "\n".join([HEADER.upper(), *reversed(ROWS), ""]),
        "".join(",".join([*reversed(line.split(",")), "a note\n"]) for line in CLEAN.splitlines()),
    ],
    ids=range(9),
)
def test_a_log_that_a_spreadsheet_saved_reads_the_same(text, tmp_path):
    rows, clean = (as_rows(parse_log(each.encode(), "episodes", tmp_path)) for each in (text, CLEAN))
    assert rows == clean
    assert [(row["step"], row["score"]) for row in rows] == [(256, 64.69), (1008, 3), (1008, 9)]


@pytest.mark.parametrize(
    "text, cause",
    [
        (CLEAN.replace("64.69", '"64,69"'), "row 2: score is '64,69'"),
        (CLEAN.replace("64.69", "n/a"), "row 2: score"),
        (CLEAN.replace("1008", "1,008"), "row 3: there are more cells"),
    ],
    ids=range(3),
)
def test_an_ambiguous_log_is_named_with_its_row(text, cause, tmp_path):
    with pytest.raises(InputError, match=f"episodes.csv, {cause}"):
        parse_log(text.encode(), "episodes", tmp_path)


def test_the_last_row_is_read_without_the_rest(cartpole_copy):
    file, last = cartpole_copy / "metrics.csv", read_log(cartpole_copy, "metrics")[-1]
    header, _, rows = file.read_text().partition("\n")
    file.write_text(f"{header}\n{rows * 2000}unreadable\n{rows * 2000}")
    assert last_row(cartpole_copy, "metrics") == last


def test_no_log_blocks_training_and_no_edit_is_lost(cartpole_copy, tmp_path):
    older = (cartpole_copy / "metrics.csv").read_bytes()
    (cartpole_copy / "episodes.csv").write_bytes(b"\xff my notes")

    def meddle(progress):
        if progress.step == 160:
            (cartpole_copy / "episodes.csv").unlink()
            (cartpole_copy / "metrics.csv").write_bytes(older)

    atari_dqn.resume(cartpole_copy, steps=180, callbacks=[meddle], quiet=True)
    atari_dqn.resume(cartpole_copy, steps=200, quiet=True)
    train(tmp_path / "straight", steps=200)
    assert_same_run(cartpole_copy, tmp_path / "straight")
    assert [file.read_bytes() for file in cartpole_copy.glob("*.edited-*.csv")] == [b"\xff my notes"]


def test_a_log_that_cannot_be_written_is_kept_by_the_checkpoint(cartpole_copy, monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch.setattr("atari_dqn.runs.logs.write_bytes", lambda *_: shutil.copy("absent", "anywhere"))
        assert atari_dqn.resume(cartpole_copy, steps=150, quiet=True).status == "finished"
    atari_dqn.resume(cartpole_copy, steps=152, quiet=True)
    assert "Could not write" in caplog.text and len(read_log(cartpole_copy, "metrics")) == 6


def test_tensorboards_clock_is_todays(cartpole_run):
    point = EventAccumulator(str(cartpole_run / "tensorboard")).Reload().Scalars("metrics/updates")[0]
    assert abs(point.wall_time - time.time()) < 86_400
