# IPPO and MAPPO on SMAX's standard scenarios
steps: 10e6
evaluation: {every: 1e6, episodes: 200}
variants:
  IPPO: {recipe: ippo}
  MAPPO: {recipe: mappo}
tasks:
  2s3z: {env: smax/2s3z}
  3s5z: {env: smax/3s5z}
  5m_vs_6m: {env: smax/5m_vs_6m}
  10m_vs_11m: {env: smax/10m_vs_11m}
  3s5z_vs_3s6z: {env: smax/3s5z_vs_3s6z}
  3s_vs_5z: {env: smax/3s_vs_5z}
  6h_vs_8z: {env: smax/6h_vs_8z}
  smacv2_5_units: {env: smax/smacv2_5_units}
  smacv2_10_units: {env: smax/smacv2_10_units}
grid_search:
  seed: [0, 1, 2]
