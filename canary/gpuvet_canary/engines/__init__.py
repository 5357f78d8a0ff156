"""Starting an engine and talking to it. What only one engine does is in its own folder."""
