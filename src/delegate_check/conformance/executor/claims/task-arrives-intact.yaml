format: 1
id: executor.task-arrives-intact
level: must
owner: dispatch
claim: >-
  The task reaches the backend whole: CJK, emoji, quotes, many lines, 150 KB.
failure: The worker does half of the job, or another job.
catches: Only the title is sent.
advice: Send the whole of `request.task`, without cutting or escaping it. A title may be shortened; the body may not.
steps:
  - variants:
      awkward text:
        - dispatch:
            operation: a
            task: "整理季度报告 🚀 for \"Zoë\"\nKeep 'single' and \"double\" quotes, a back\\slash, C:\\new, （全角）, 100% and {braces}.\n\n<b>Tags</b> & `inline_text` stay text.\nif ready:\n    keep_indented()\nLast line: 終わり"
      50 KB:
        - dispatch: {operation: a, pad_to: 51200}
      150 KB:
        - dispatch: {operation: a, pad_to: 153600}
  - expect: {operation: a, task_intact: true}
