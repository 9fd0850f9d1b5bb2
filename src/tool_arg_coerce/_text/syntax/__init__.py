"""The ways of writing a call and its arguments, each once, whatever frame is around it."""
