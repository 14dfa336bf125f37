def all_of(answers):
    """Every column of a model's answers, in a form that compares."""
    columns = answers.unknown, answers.repeats, answers.fair, answers.trusted
    return answers.predictions(), answers.by_learner, answers.drifts, [c.tolist() for c in columns]
