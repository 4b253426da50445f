"""How many labels the learner saves, beside its peers."""
