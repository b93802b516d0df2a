"""What each metric means, in a few words."""

MEANINGS = {
    "qd_score": "Fitness, shifted to be positive, summed over the filled cells",
    "coverage": "The share of the archive's cells that are filled",
    "max_fitness": "The highest score of any one evaluation",
    "corrected_qd_score": "qd_score on fresh episodes, without the luck",
    "corrected_coverage": "coverage on fresh episodes, without the luck",
    "corrected_max_fitness": "The best policy's mean on fresh episodes",
    "return_best": "The best member's total reward in an episode",
    "return_mean": "The members' mean total reward in an episode",
    "return_forward": "The best return, with only forward speed paid for",
    "return_backward": "The best return, with only backward speed paid for",
    "diversity": "Mean distance between members' mean observations; 0 for copies",
    "members_at_goal": "Members that reach the goal",
    "routes": "Different routes that members take to the goal",
    "held_routes": "Routes that a member kept for 20 of its last 25 evaluations",
    "ways": "Different ways in which the policies succeed",
    "min_goal_distance": "How near the nearest elite ends to the goal",
    "iteration": "Rounds of playing and learning",
    "evaluations": "Real episodes played in training",
    "env_steps": "Real steps played in training",
    "seconds": "Time spent training",
    "budget_used": "The share of the budget that was spent",
    "failed_episodes": "Episodes dropped because they gave NaN or infinity",
    "dropped": "Candidates dropped because they held NaN or infinity",
    "labelling_episodes": "Fresh episodes played at the end, to score the policies",
    "evaluation_episodes": "Episodes played only to score the members",
    "goal_episodes": "Training episodes that reached the goal, a member",
    "share_at_zero": "The share of elites too poor to add to qd_score",
    "share_outside": "The share of the last batch outside the descriptor's bounds",
    "training_return_mean": "Mean return while exploring",
    "updates": "Gradient steps, summed over members",
    "divergences": "Times that a member diverged and was restored",
    "det_s": "The volume that members' episode embeddings span",
    "log_det_s": "How far apart members' episode embeddings lie; higher is more diverse",
    "pseudo_task_accuracy": "How often the encoder tells which member played an episode",
    "pseudo_task_loss": "The encoder's loss in telling members apart",
    "sampled_return_mean": "Mean return of the episodes that the encoder was shown",
    "beta": "The weight on diversity, averaged over members",
    "lambda": "The weight of diversity's gradient",
    "imagined_descriptor_error": "How far the last batch ended from where the surrogate foretold",
    "imagined_return_correlation": "Correlation of the last batch's imagined and real returns",
    "imagination_rounds": "Imagined generations in the last iteration",
    "surrogate_loss": "The surrogate's loss on held-out steps",
    "surrogate_steps": "The surrogate's gradient steps in the last iteration",
    "actor_loss": "The actors' loss",
    "actor_steps": "The actors' gradient steps in the last iteration",
    "value_loss": "The critic's loss",
    "device": "What it trained on",
    "ranks": "Processes that trained together",
}
FAMILIES = {
    "seconds_": "Time for {} in the last iteration",
    "children_": "Children from {} in the last iteration",
    "added_": "Children from {} that entered the archive then",
    "version_": "The version of {}",
}


def meaning(metric: str) -> str:
    """Empty for one that a task or an algorithm added of its own."""
    family = (text.format(metric.removeprefix(start)) for start, text in FAMILIES.items() if metric.startswith(start))
    return MEANINGS.get(metric) or next(family, "")
