# One agent with a knowledge base, which it searches, and a skill, which it loads only when it needs it.
#
#   repasse chat examples/clinic.yaml -m "Vocês abrem aos sábados?" -m "Preciso remarcar minha consulta"
#   repasse chat examples/clinic.yaml -m "Quero marcar a primeira consulta"
workspace: clinica
default_region: BR

contact_fields:
  - {key: nascimento, type: date, description: Data de nascimento do paciente.}
  - {key: pagamento, type: choice, choices: [particular, convênio]}
  - {key: alergias, description: Alergias a remédios ou a anestesia.}

knowledge:
  - name: manual
    description: Horários, preços, formas de pagamento e convênios da clínica.
    documents: [clinic/manual.md]

files:
  - {name: preparo, description: O que levar à primeira consulta. Envie a quem vem pela primeira vez., path: clinic/preparo.txt}

skills:
  - clinic/remarcacao

agents:
  - id: recepcao
    name: Bia
    role: Recepcionista
    icon: 🦷
    model: scripted/clinica # For a real model, change this line: anthropic/claude-haiku-5-5, openai/gpt-6-luna...
    knowledge: [manual]
    skills: [remarcacao]
    hand_to_human: true
    may_stay_silent: true
    may_schedule: true
    may_offer_choices: true
    files: [preparo]
    read_staff_notes: true
    memory: {}
    checks: # Prices and links are checked by default.
      claims:
        - {says: [vou te lembrar, lembrete agendado], needs: schedule_follow_up}
    instruction: |
      Você é Bia, recepcionista da Clínica Ipê Amarelo, um consultório odontológico. Escreva até três frases.
      Sobre horários, preços e convênios, diga só o que está no manual; se não estiver lá, diga que não sabe.
      Não dê diagnóstico nem indique remédio. Em caso de dor forte, sangramento ou trauma, chame a equipe.
      Quando o paciente confirmar uma consulta, agende um lembrete para a véspera, às 10h.

# What `scripted/clinica` replays in place of a model. The first rule that matches is followed.
scripts:
  - name: clinica
    rules:
      - contains: [remarcar, desmarcar, cancelar]
        calls:
          - {tool: load_skill, arguments: {name: remarcacao}}
          - {tool: add_tag, arguments: {tag: remarcação}}
        say: Claro! Para que dia está marcada, e quais dois horários ficam melhores para você?
      - contains: [primeira consulta]
        calls:
          - {tool: send_file, arguments: {name: preparo}}
          - {tool: offer_choices, arguments: {text: Seguem as orientações. Qual período prefere?, choices: [Manhã, Tarde]}}
      - contains: [sábado, horário, abre]
        calls:
          - {tool: search_knowledge, arguments: {query: horário aos sábados}}
        say: Atendemos de segunda a sexta, das 8h às 19h, e aos sábados, das 8h ao meio-dia.
      - contains: [👍]
        calls: [{tool: stay_silent}]
      - say: Olá! Sou a Bia, da Clínica Ipê Amarelo. Posso informar nossos horários ou remarcar a sua consulta.
