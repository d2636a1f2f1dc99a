"""What the pages say for newcomers, in place of the specs' short names, and what the form offers first."""

KINDS = {
    "walker": "One-legged walker",
    "oscillator": "Network that learns a rhythm",
    "gym": "Gymnasium environment",
    "objective": "Your own program, by ask and tell",
    "auto": "Automatic, the usual choice",
    "ga": "Genetic algorithm",
    "diffusive": "Diffusive search",
    "random": "Random search",
    "cea": "Continual evolution algorithm",
    "rtrl": "Real-time recurrent learning",
    "de": "Differential evolution",
    "cmaes": "CMA evolution strategy",
    "microbial": "Microbial genetic algorithm",
    "ars": "Augmented random search",
}
LABELS = {
    "task.dt": "Time step",
    "task.ctrnn_method": "Integration method",
    "task.env_id": "Environment",
    "task.env_kwargs": "Environment's keywords",
    "task.lower": "Lower bounds",
    "task.upper": "Upper bounds",
    "task.sigma": "First step size",
    "algorithm.adam": "Adam optimiser",
}
# The fields that are shown at once, in this order, by kind or else by section.
COMMON = {
    "walker": ["neurons", "angle_sensor", "foot_sensor"],
    "oscillator": ["target", "neurons"],
    "gym": ["env_id", "policy", "neurons"],
    "objective": ["lower", "upper", "minimize"],
    "auto": [],
    "algorithm": ["population_size", "max_population", "mutation_variance", "learning_rate"],
    "search": ["max_generations", "max_evaluations", "target_fitness", "seed"],
}
# Likewise the fields under which a winner is tried, after the first of a user's own constants.
TRIED_FIRST = ["lesions", "cut_connections", "max_force", "leg_length", "env_kwargs", "noise", "steps"]
# What an empty field means, where the spec has no value to show.
DEFAULTS = {
    "task.target": "0, 0, 0, 1, 1, 1",
    "target_fitness": "the task's own, if any",
    "seed": "drawn at random",
    **dict.fromkeys(["tolerance", "task.breakthrough_fitness"], "none"),
    "max_environment_steps": "no limit",
    **dict.fromkeys(["max_generations", "max_seconds", "max_generations_after_breakthrough"], "no limit"),
}
TARGETS = {
    '{kind = "sine", period = 50}': "Sine wave of 50 steps",
    '{kind = "square", period = 20}': "Square wave of 20 steps",
    "0, 0, 0, 1, 1, 1": "Three steps off, three on",
}
MEASURES = {
    "generation": "One round of evolution. The first is 0.",
    **dict.fromkeys(
        ["best so far", "least so far"],
        "The winner's score. On a noisy task a generation's best may pass it by luck, and takes its place "
        "only by winning on fresh seeds too.",
    ),
    "evaluations": "How many controllers have been scored so far.",
    "breakthrough": "The first generation above the task's plateau. A walker then takes more than one step.",
    "stage": "The search starts on cheaper versions of its task. Only the last stage gives it a best.",
    "not_finite": "Evaluations that gave NaN or an infinity, and so rank last.",
    "average_velocity": "The distance walked, over the time.",
    "steady_velocity": "The velocity of the gait that it settles into, or 0 if it has none.",
    "effort": "The mean of the motors' drive squared.",
    "falls": "How often the body fell. The best classic gait falls once in each stride.",
    "period": "The time that one cycle takes.",
    "duty_factor": "The share of a cycle for which the foot is down.",
    "stride_length": "The distance covered in one cycle.",
    "start_lag": "How far it is behind a walker that had its gait from the start.",
}
