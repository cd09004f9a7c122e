format: 1
id: subagent.result-clipped
level: must
owner: runtime
claim: A child's result is cut to the declared size, any marker included.
failure: One long answer fills the parent's context.
catches: No clipping.
advice: Clip the result, and leave room for the marker.
needs: [promise:result-clipped]
steps:
  - subagent.check-result-size: {}
