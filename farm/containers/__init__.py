"""Docker: the engine, the images, and locked-down containers reached over a link."""
