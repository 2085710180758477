"""The programs that use the Ascend C interface, and how each is installed and started."""
