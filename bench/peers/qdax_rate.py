"""QDax's last QD-score, and its evaluations a second.

Usage: python qdax_rate.py qdax me|pga ENV EPISODE_LENGTH GENERATIONS
"""

import sys
import time
from functools import partial

import jax
from qdax.core.containers.mapelites_repertoire import compute_euclidean_centroids
from qdax.core.emitters import mutation_operators, pga_me_emitter, standard_emitters
from qdax.core.map_elites import MAPElites
from qdax.tasks.brax.v1 import reward_offset
from qdax.tasks.brax.v1.env_creators import create_default_brax_task_components
from qdax.utils.metrics import default_qd_metrics

BATCH = 512
algorithm, task, length, generations = *sys.argv[2:4], *map(int, sys.argv[4:])
keys = iter(jax.random.split(jax.random.key(0), generations + 4))

env, network, scoring = create_default_brax_task_components(task, next(keys), length, (64, 64))
vary = partial(mutation_operators.isoline_variation, iso_sigma=0.01, line_sigma=0.1)
if algorithm == "pga":
    paper = {"num_critic_training_steps": 300, "num_pg_training_steps": 100, "critic_hidden_layer_size": (256, 256)}
    settings = pga_me_emitter.PGAMEConfig(env_batch_size=BATCH, proportion_mutation_ga=0.5, batch_size=256, **paper)
    emitter = pga_me_emitter.PGAMEEmitter(settings, network, env, vary)
else:
    emitter = standard_emitters.MixingEmitter(None, vary, 1.0, BATCH)
elites = MAPElites(scoring, emitter, partial(default_qd_metrics, qd_offset=reward_offset[task] * length))

genotypes = jax.vmap(network.init, (0, None))(
    jax.random.split(next(keys), BATCH), jax.numpy.zeros(env.observation_size)
)
state = elites.init(genotypes, compute_euclidean_centroids((50, 50), *env.descriptor_limits), next(keys))[:2]
generation, ends = jax.jit(elites.update), []
for key in keys:  # The first one compiles, and is left out.
    *state, metrics = jax.block_until_ready(generation(*state, key))
    ends.append(time.perf_counter())
print(metrics["qd_score"], BATCH * (len(ends) - 1) / (ends[-1] - ends[0]))
