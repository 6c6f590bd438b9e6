name: A patient who reschedules gets only the new reminder
start: 2026-03-02 09:00
steps:
  - say: Pode marcar para quinta às 14h
    expect: {calls: [schedule_follow_up]}
  - say: Surgiu um imprevisto. Pode ser semana que vem?
    expect: {fields: {consulta: "em 2026-03-09, às 9h"}}
  - wait: 5d
    expect: {silent: true}
  - wait: 2d
    expect: {template: lembrete_consulta, has: [2026-03-09]}
  - wait: 30d
    expect: {silent: true}
