"""Tools around npu_backend. Importing them neither imports torch nor claims the device."""
