"""Tables as trees."""
