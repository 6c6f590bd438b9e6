# One agent with a knowledge base, which it searches, and a skill, which it loads only when it needs it.
#
#   repasse chat examples/clinic.yaml -m "Vocês abrem aos sábados?" -m "Preciso remarcar minha consulta"
workspace: clinica

knowledge:
  - name: manual
    description: Horários, preços, formas de pagamento e convênios da clínica.
    documents: [clinic/manual.md]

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
    instruction: |
      Você é Bia, recepcionista da Clínica Ipê Amarelo, um consultório odontológico. Escreva até três frases.
      Sobre horários, preços e convênios, diga só o que está no manual; se não estiver lá, diga que não sabe.
      Não dê diagnóstico nem indique remédio. Em caso de dor forte, sangramento ou trauma, chame a equipe.

# What `scripted/clinica` replays in place of a model. The first rule that matches is followed.
scripts:
  - name: clinica
    rules:
      - contains: [remarcar, desmarcar, cancelar]
        calls:
          - {tool: load_skill, arguments: {name: remarcacao}}
          - {tool: add_tag, arguments: {tag: remarcação}}
        say: Claro! Para que dia está marcada, e quais dois horários ficam melhores para você?
      - contains: [sábado, horário, abre]
        calls:
          - {tool: search_knowledge, arguments: {query: horário aos sábados}}
        say: Atendemos de segunda a sexta, das 8h às 19h, e aos sábados, das 8h ao meio-dia.
      - say: Olá! Sou a Bia, da Clínica Ipê Amarelo. Posso informar nossos horários ou remarcar a sua consulta.
