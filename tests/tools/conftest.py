from specs_and_build.conftest import project

__all__ = ["project"]
