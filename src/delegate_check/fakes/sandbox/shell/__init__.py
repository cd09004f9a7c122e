"""The part of bash that adapters send, over an in-memory file system. Nothing here touches the host."""
