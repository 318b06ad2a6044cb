"""What the object is: learn it from a group, then find it in one picture at a time."""
