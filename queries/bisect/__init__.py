"""Which op of a model does a backend get wrong?"""
