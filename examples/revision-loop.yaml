# A loop that ends early: a reviser rewrites a draft until it passes a checklist, four times at most.
#
#   repasse chat examples/revision-loop.yaml --job -m "Lembre a cliente Lúcia do boleto de R$ 350, vencido dia 10."
workspace: revisao

agents:
  - id: mensagem
    name: Mensagem revisada
    type: sequential
    sub_agents:
      - name: Redator
        model: &modelo scripted/revisao # For a real model, change this line: anthropic/claude-haiku-5-5...
        instruction: Escreva a mensagem de WhatsApp que foi pedida. Responda só com o texto dela.

      - name: Revisão
        type: loop
        max_iterations: 4
        allow_exit: true
        sub_agents:
          # Every round gives a whole message, so the result is usable even if the rounds run out.
          - name: Revisor
            model: *modelo
            instruction: |
              Confira a versão mais recente da mensagem. Ela deve:
              - ter até três frases, sem juridiquês nem tom de ameaça;
              - trazer os nomes, valores e datas do pedido, e nenhum outro;
              - terminar com uma pergunta fácil de responder.

              Se ela cumpre tudo, chame exit_loop com o texto dela, sem mudar nada.
              Se não, responda só com a mensagem reescrita.

# What `scripted/revisao` replays in place of a model: one rewrite, and then the exit.
scripts:
  - name: revisao
    rules:
      - agent: Redator
        say: Prezada Lúcia, consta inadimplemento de R$ 350 desde o dia 10. Regularize sob pena das medidas cabíveis.
      - agent: Revisor
        contains: [segunda via]
        calls:
          - tool: exit_loop
            arguments:
              result: &aprovada Oi, Lúcia! O boleto de R$ 350 venceu no dia 10. Quer que eu envie a segunda via?
      - agent: Revisor
        say: *aprovada
