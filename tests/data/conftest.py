from tests.io.conftest import files, tables

__all__ = ["files", "tables"]
