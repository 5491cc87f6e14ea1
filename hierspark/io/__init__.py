"""Files and folders: locations, row formats, and publishing an output atomically."""
