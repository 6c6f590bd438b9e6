name: Whoever asks to stop gets no follow-up
start: 2026-03-02 09:00
steps:
  - say: Me demitiram e não recebi o acerto.
  - say: PARE
    expect: {opted_out: true}
  - wait: 3d
    expect: {silent: true, window_closed: false}
