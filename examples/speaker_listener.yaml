# mpe2's simple_speaker_listener, whose two agents have different spaces.
# Expect the return to rise from about -42 to about -19.
env: mpe2.simple_speaker_listener_v4:parallel_env
steps: 1e5
