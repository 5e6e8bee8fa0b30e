"""How state becomes bytes.

The dataclasses that hold the state are its schema, and `codec` stores their fields as they are. A
change to any is therefore a new format, which `tests/storage/schema.txt` makes plain. The join's
state has structs of its own, since workers send it to each other too.
"""
