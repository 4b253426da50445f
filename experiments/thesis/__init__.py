"""The thesis's figures and tables, and checks of the models that they use."""
