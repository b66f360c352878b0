"""Many records at a time. It must equal `text`, to which it hands what is not plain."""
