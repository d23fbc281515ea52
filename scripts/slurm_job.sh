#!/usr/bin/env bash
# One long run on Slurm. From the checkout: sbatch scripts/slurm_job.sh breakout --steps 20M
# A pre-empted job saves on SIGTERM, and Slurm's requeue runs the same command, which goes on exactly.
# For a GPU, run `scripts/setup gpu` once, and give sbatch --gpus=1 before this file's name.
# With `--budget 8h --dry-run` after the game, the job only prints its device and speed.
#SBATCH --job-name=atari-dqn
#SBATCH --time=08:00:00
#SBATCH --cpus-per-task=4
#SBATCH --mem=4G
#SBATCH --requeue
#SBATCH --open-mode=append

# Pauses before the time limit, with room for a last evaluation. Status 75 means "not finished yet".
# Some versions of srun do not inherit the number of cores.
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" scripts/run train --max-time 7h40m "$@"
status=$?
[ $status -eq 75 ] && exec scontrol requeue "$SLURM_JOB_ID"
exit $status
