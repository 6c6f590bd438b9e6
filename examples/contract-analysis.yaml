# A sequential workflow: three steps turn a contract into a one-paragraph opinion, through `output_key`.
#
#   repasse chat examples/contract-analysis.yaml --job < examples/contract.txt
workspace: contratos

agents:
  - id: analise
    name: Análise de contrato
    type: sequential
    variables:
      parte: contratante # Whose side to take. Override it with `--var parte=contratada`.
    sub_agents:
      - name: Extrator
        model: &modelo scripted/contratos # For a real model, change this line: anthropic/claude-haiku-5-5...
        output_key: clausulas
        timeout: 2m
        retry: {attempts: 2}
        instruction: |
          Liste as cláusulas do contrato recebido, uma por linha, com o número e um resumo fiel.
          Copie valores, prazos e percentuais exatamente. Não opine.

      - name: Analista
        model: *modelo
        output_key: riscos
        timeout: 2m
        instruction: |
          Você defende a parte {{parte}}. Aponte o risco de cada cláusula abaixo, omitindo as que não trazem nenhum.

          {{clausulas}}
        output_schema:
          type: object
          required: [riscos]
          additionalProperties: false
          properties:
            riscos:
              type: array
              items:
                type: object
                required: [clausula, gravidade, motivo]
                additionalProperties: false
                properties:
                  clausula: {type: string}
                  gravidade: {type: string, enum: [baixa, média, alta]}
                  motivo: {type: string}

      - name: Redator
        model: *modelo
        instruction: |
          Escreva à parte {{parte}}, que não é da área jurídica, um parecer de um parágrafo sobre os riscos abaixo.
          Comece dizendo se vale assinar como está, e depois o que renegociar, do mais grave ao menos grave.

          {{riscos}}

# What `scripted/contratos` replays in place of a model. It fits contract.txt.
scripts:
  - name: contratos
    rules:
      - agent: Extrator
        say: |
          1. Manutenção mensal de computadores.
          2. R$ 2.400,00 por mês, reajustáveis a critério da contratada.
          3. Vigência de 24 meses, com renovação automática.
          4. Multa de 100% das parcelas restantes se a contratante rescindir.
      - agent: Analista
        say: >-
          {"riscos": [
          {"clausula": "4", "gravidade": "alta", "motivo": "Sair custa o mesmo que ficar."},
          {"clausula": "2", "gravidade": "alta", "motivo": "O reajuste não tem índice nem teto."},
          {"clausula": "3", "gravidade": "média", "motivo": "A renovação não exige aviso."}]}
      - agent: Redator
        say: >-
          Não recomendo assinar como está. Peça que a multa da cláusula 4 seja reduzida e valha para os dois lados,
          que o reajuste da cláusula 2 siga um índice anual e que a renovação da cláusula 3 dependa de aviso prévio.
