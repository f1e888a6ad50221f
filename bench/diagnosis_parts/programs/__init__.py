"""The programs that jobs run. Each stands alone, and takes its sizes as arguments."""
