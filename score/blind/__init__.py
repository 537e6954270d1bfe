"""The cases of someone who had read neither the rules nor the other cases."""
