"""How tools are declared, found and run."""
