import sys

from atari_dqn.cli.main import main

sys.exit(main())
