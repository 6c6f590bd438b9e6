# A clinic's receptionist, with a knowledge base and a skill. She books, reschedules and cancels, and only the reminder
# that holds is sent, as a template.
#
#   repasse chat examples/clinic.yaml -m "Vocês abrem aos sábados?" -m "Preciso remarcar minha consulta"
#   repasse chat examples/clinic.yaml -m "Quero marcar a primeira consulta"
#   repasse test examples/clinic.yaml examples/scenarios/clinic
workspace: clinica
default_region: BR

contact_fields:
  - {key: nascimento, type: date, description: Data de nascimento do paciente.}
  - {key: pagamento, type: choice, choices: [particular, convênio]}
  - {key: alergias, description: Alergias a remédios ou a anestesia.}
  - {key: consulta, description: "O dia e a hora da próxima consulta, como o paciente vai ler no lembrete."}

connections:
  - name: recepcao
    whatsapp:
      phone_number_id: "1001"
      access_token: "{{secret.WA_TOKEN}}"
      app_secret: "{{secret.WA_APP}}"
      verify_token: "{{secret.WA_VERIFY}}"
      templates:
        - name: lembrete_consulta
          only_by_name: true
          parameters: {quando: "{{contact.fields.consulta}}"}
          text: Lembrete da Clínica Ipê Amarelo. Sua consulta é {{quando}}. Se precisar remarcar, responda aqui.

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
      Ao marcar ou remarcar, salve `consulta` e agende o template lembrete_consulta para a véspera, às 10h, sempre com a
      key `consulta`. Se o paciente cancelar, cancele esse lembrete.

# What `scripted/clinica` replays in place of a model. The first rule that matches is followed.
scripts:
  - name: clinica
    rules:
      - contains: [pode marcar]
        calls:
          - {tool: update_contact, arguments: {fields: {consulta: "em {{days.3}}, às 14h"}}}
          - {tool: schedule_follow_up, arguments: {key: consulta, at: "{{days.2}} 10:00", template: lembrete_consulta}}
        say: Combinado, às 14h. Vou te lembrar na véspera.
      - contains: [semana que vem]
        calls:
          - {tool: update_contact, arguments: {fields: {consulta: "em {{days.7}}, às 9h"}}}
          - {tool: schedule_follow_up, arguments: {key: consulta, at: "{{days.6}} 10:00", template: lembrete_consulta}}
        say: Ficou para daqui a uma semana, às 9h. Vou te lembrar na véspera.
      - contains: [desmarcar, cancelar]
        calls: [{tool: cancel_follow_up, arguments: {key: consulta}}]
        say: Tudo bem. Quando quiser outro horário, é só escrever.
      - contains: [remarcar]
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
