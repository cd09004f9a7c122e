NEEDS_METADATA = """
async def dispatch(self, request):
    assert request.metadata["workspace"] == self.workspace_id and request.metadata["limits"] == {"turns": 3}
    return await super().dispatch(request)
"""


def test_a_subject_gets_the_metadata_that_it_declares(verdicts, variation):
    options = ', metadata={"workspace": "{multica.workspace_id}", "limits": {"turns": 3}}'
    rows = verdicts(variation(NEEDS_METADATA, options=options), "executor.metadata-stays-local", "executor.whole-life")
    assert [row.status for row in rows.values()] == ["passed", "passed"]
