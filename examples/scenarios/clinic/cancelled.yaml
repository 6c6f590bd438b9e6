name: A patient who cancels gets no reminder
steps:
  - say: Pode marcar para quinta às 14h
  - say: Vou precisar cancelar
    expect: {calls: [cancel_follow_up]}
  - wait: 10d
    expect: {silent: true}
