# The arguments of `rllib-novelty train` behind each archive in this folder.
table-1-pass-local: table-1 --set env=grid/pass --set sharing=local
smac-sim-8m: smac-sim-8m
table-1-pass-mace: table-1 --set env=grid/pass --set sharing=mace
smac-sim-3m: smac-sim-3m
smac-sim-2m_vs_1z: smac-sim-2m_vs_1z
smac-sim-3m-shaped: smac-sim-3m-shaped
multi-room-mace: grid/multi-room --set sharing=mace --grid scheme=lifelong,hybrid --grid seed=0,1,2
figure-11: figure-11 --grid seed=0,1,2
table-1-pass-sum: table-1 --set env=grid/pass --set sharing=sum
table-1-narrow-corridor-local: table-1 --set env=grid/pass-narrow-corridor --set sharing=local
table-1-narrow-corridor-sum: table-1 --set env=grid/pass-narrow-corridor --set sharing=sum --set steps=80e6
table-1-narrow-corridor-mace: table-1 --set env=grid/pass-narrow-corridor --set sharing=mace
table-1-small-coor-local: table-1 --set env=overcooked/small-coor --set sharing=local --set steps=10e6 --grid seed=0,1,2
table-1-narrow-counter-local: table-1 --set env=overcooked/narrow-counter --set sharing=local --set steps=20e6 --grid seed=0,1,2
table-1-small-coor-sum: table-1 --set env=overcooked/small-coor --set sharing=sum --set steps=10e6 --grid seed=0,1,2
table-1-narrow-counter-sum: table-1 --set env=overcooked/narrow-counter --set sharing=sum --set steps=20e6 --grid seed=0,1,2
table-1-small-coor-mace: table-1 --set env=overcooked/small-coor --set sharing=mace --set steps=10e6 --grid seed=0,1,2
table-1-narrow-counter-mace: table-1 --set env=overcooked/narrow-counter --set sharing=mace --set steps=20e6 --grid seed=0,1,2
control-80M: grid/pass --set scheme=lifelong --set steps=80e6 --grid seed=0,1,2
control-coef: grid/pass --grid scheme=lifelong,episodic,additive --grid novelty.coef=0.1,1 --grid seed=0,1,2
control-plain-model: grid/pass --set model.layer_norm=false --set model.sines=false --grid scheme=lifelong,hybrid --grid seed=0,1,2
control-normalised-rnd: overcooked/small-coor --set novelty.normalise_rnd=true --grid scheme=lifelong,hybrid --grid seed=0,1,2
control-no-bonus: overcooked/small-coor --set scheme=none --grid seed=0,1,2
figure-5-maze: figure-5 --set env=grid/maze --grid seed=0,1,2
figure-6: figure-6 --grid env=grid/maze,grid/pass-small-room,grid/pass-double-room,grid/pass-wide-corridor --grid seed=0,1,2
# No trial is run twice: Figure 12's whole episode and Figure 10's `lifelong` are in other blocks.
figure-12: figure-12 --grid novelty.window=1,10,50 --grid seed=0,1,2
figure-10: figure-10 --grid scheme=episodic,hybrid --grid seed=0,1,2
figure-7-more-exchange: figure-7 --set env=overcooked/more-exchange --set steps=20e6 --grid seed=0,1,2
figure-8-more-exchange: figure-8 --set env=overcooked/more-exchange --set steps=20e6 --grid seed=0,1,2
figure-7-2m_vs_1z: figure-7 --set env=smac-sim/2m_vs_1z --grid scheme=episodic,lifelong --grid seed=0,1,2
figure-7-3m: figure-7 --set env=smac-sim/3m --grid scheme=episodic,lifelong --grid seed=0,1,2
figure-7-3m-kills: figure-7 --set env=smac-sim/3m --set env_config.reward=kills --set steps=2e6 --grid seed=0,1,2
figure-7-3m-kills-only: figure-7 --set env=smac-sim/3m --set env_config.reward=kills-only --set steps=1e6 --grid seed=0,1
figure-7-8m-kills-only: figure-7 --set env=smac-sim/8m --set env_config.reward=kills-only --set steps=1e6 --grid seed=0
figure-10-small-coor: figure-10-reachability --set env=overcooked/small-coor --grid scheme=episodic,hybrid --grid seed=0,1,2
figure-10-more-exchange: figure-10-reachability --set env=overcooked/more-exchange --grid scheme=episodic,hybrid --grid seed=0,1,2
figure-10-2m_vs_1z: figure-10-reachability --set env=smac-sim/2m_vs_1z --grid scheme=episodic,hybrid --grid seed=0,1,2
control-gru: grid/pass --set ppo.recurrent=true --set steps=12e6 --grid scheme=lifelong,hybrid --grid seed=0,1,2
figure-7-8m-lifelong: figure-7 --set env=smac-sim/8m --set scheme=lifelong --grid seed=0,1,2
figure-7-8m-episodic: figure-7 --set env=smac-sim/8m --set scheme=episodic --grid seed=0,1,2
# With the blocks above, these give `hybrid` without communication on every map and layout.
hybrid-local-maps: grid/pass --grid env=grid/pass-wide-corridor,grid/pass-small-room,grid/pass-double-room,grid/secret-room,grid/multi-room --grid seed=0,1,2,3,4,5,6
hybrid-local-maze: grid/maze --grid seed=3,4,5,6
hybrid-local-more-exchange: overcooked/more-exchange --grid seed=0,1,2
# The robust recipe.
sparse: results/sparse.yaml
# Each published method on a task of its own paper's kind.
effect-simhash: results/effects/simhash.yaml
effect-eoi: results/effects/eoi.yaml
effect-improved-eoi: results/effects/improved-eoi.yaml
effect-laies: results/effects/laies.yaml
effect-maven: results/effects/maven.yaml
effect-cds: results/effects/cds.yaml
effect-cds-adam: results/effects/cds.yaml --set replay.optimiser=adam
# Three standard baselines on a task with published curves.
calibration-mappo: results/calibration.yaml --variant MAPPO --grid seed=0,1,2
calibration-qmix: results/calibration.yaml --variant QMIX --grid seed=0
calibration-qplex: results/calibration.yaml --variant QPLEX --grid seed=0
