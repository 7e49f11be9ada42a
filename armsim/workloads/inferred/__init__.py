"""Works out how to call a function from its name and its C prototype. `inference.py` is the way in."""
