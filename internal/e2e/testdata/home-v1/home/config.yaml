model:
  provider: custom
  default: scripted
  base_url: ${MODEL_URL}
  api_mode: chat_completions
  context_length: 128000
auxiliary:
  title_generation: {enabled: false}
  background_review: {enabled: false}
toolsets: [terminal, file, memory, skills, delegation]
# Nothing here may expire.
curator: {enabled: false}
checkpoints: {retention_days: 36500}
