"""The store as people read it: `text` for a terminal and `page` for a browser, in the same `words`."""
