name: A follow-up waits for opening hours, and respects WhatsApp's window
start: 2026-03-07 17:00 # A Saturday. The office writes from 8:00 to 20:00, and not on Sundays.
contact: {name: Marina, stage: Closer}
steps:
  - say: Quanto custa?
    expect: {agent: Aurora}
  - wait: 2h
    expect: {agent: Aurora, stage: Closer - 1º Follow Up}
  - wait: 30h
    expect: {silent: true, stage: Closer - 1º Follow Up}
  - wait: 8h
    expect: {window_closed: true, silent: true, stage: Closer - 2º Follow Up}
