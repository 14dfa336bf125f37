from tests.corpus.samples import gist, read, story


def test_a_reuters_story_without_one_usable_topic_is_still_a_document(save):
    stories = [
        story(
            1, ["tin"], "<TITLE>TIN &lt;UP></TITLE><DATELINE>LIMA</DATELINE><BODY>It rose.</BODY>"
        ),
        story(2, ["tin", "zinc"], "***<TITLE>BRIEF</TITLE>Blah blah blah."),
        story(3, [], "Not taken apart"),
        story(4, ["tin"], ""),
    ]
    path = save("a.sgm", '<!DOCTYPE lewis SYSTEM "lewis.dtd">\n' + "".join(stories))
    texts = ["TIN <UP>\nIt rose.", "BRIEF", "Not taken apart", ""]
    assert gist(read(path)) == list(zip(texts, [("tin",), None, None, None], strict=True))
    assert read(path, multi_label=True)[1].labels == ("tin", "zinc")
    assert read(path, label_field="places")[0].labels == ("peru",)
    assert [record.id for record in read(path, sort_by_time=True)] == ["4", "3", "2", "1"]
    assert gist(read(save("b.sgm", stories[0][:-30]))) == ["bad_row"]
