import sys

from pyjvm_torch.cli import main

sys.exit(main())
