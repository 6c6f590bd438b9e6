# A parallel workflow inside a sequential one: three researchers work at once, and an editor joins what they found.
#
#   repasse chat examples/research-team.yaml --job -m "Vale abrir uma lavanderia de autosserviço no meu bairro?"
workspace: pesquisa

agents:
  - id: pesquisa
    name: Estudo de viabilidade
    type: sequential
    sub_agents:
      - name: Pesquisadores
        type: parallel
        timeout: 2m
        sub_agents:
          - name: Mercado
            model: &modelo scripted/pesquisa # For a real model, change this line: anthropic/claude-haiku-5-5...
            output_key: mercado
            instruction: |
              Avalie a demanda pela ideia de negócio recebida: quem compra, com que frequência e de quem compra hoje.
              Escreva até cinco linhas. Não invente números; diga o que precisa ser medido.
          - name: Custos
            model: *modelo
            output_key: custos
            instruction: |
              Liste o investimento inicial e os custos mensais que mais pesam na ideia de negócio recebida.
              Escreva até cinco linhas. Não invente preços; diga o que precisa ser orçado.
          - name: Regras
            model: *modelo
            output_key: regras
            on_error: continue # The study goes on without this branch. A failure in another fails it.
            instruction: |
              Liste as licenças e obrigações que a ideia de negócio recebida costuma exigir no Brasil.
              Escreva até cinco linhas, e avise do que varia de um município para outro.

      - name: Editor
        model: *modelo
        instruction: |
          Junte as três pesquisas em uma recomendação de um parágrafo, que termina com o próximo passo.
          Use só o que está nelas. Se alguma estiver vazia, diga que esse ponto ficou sem estudo.

          Mercado: {{mercado}}
          Custos: {{custos}}
          Regras: {{regras}}

# What `scripted/pesquisa` replays in place of a model.
scripts:
  - name: pesquisa
    rules:
      - {agent: Mercado, say: A procura vem de quem mora em apartamento pequeno. Conte os prédios e os concorrentes.}
      - {agent: Custos, say: "Pesam as máquinas, o aluguel, a água e a energia. Orce a compra e a locação."}
      - {agent: Regras, say: Confirme na prefeitura o alvará e as exigências para o descarte da água.}
      - agent: Editor
        say: >-
          A ideia se sustenta se houver muitos apartamentos pequenos por perto, pois máquinas e aluguel são custos
          fixos altos. Antes de escolher o ponto, conte os prédios e os concorrentes e consulte a prefeitura.
