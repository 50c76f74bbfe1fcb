"""python examples/training --help"""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parent.parent))  # workers inherit it
    from training.train import main

    main()
