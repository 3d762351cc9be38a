# The foraging task for which PyMARLzoo+ publishes curves, at its budget. Its agents all have a GRU.
tasks: {2s-8x8-3p-2f-coop: {env: "lbforaging:Foraging-2s-8x8-3p-2f-coop-v3", steps: 10e6}}
evaluation: {every: 1e6, episodes: 200}
variants:
  MAPPO: {recipe: mappo, ppo.recurrent: true}
  QMIX: {recipe: qmix}
  QPLEX: {recipe: qplex}
