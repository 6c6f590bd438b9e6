apiVersion: v2
name: repasse
description: An engine on which a team of LLM agents answers a business's contacts
type: application
version: 0.2.0
appVersion: "0.2.0"
kubeVersion: ">=1.27.0-0"
