"""The MPD and the package on disk. Only this folder reads and writes them."""
