"""Mail, mailboxes and a folder per class."""

import pytest

from tests.corpus.samples import gist, mail, mbox, read, tarred, zipped

REVIEWS = {
    f"{name}/{n}.txt": f"Review {n} is {name}" for name in ("bad", "good") for n in range(20)
}


def classes(records):
    return sorted(record.labels[0] for record in records)


@pytest.fixture
def folder(save):
    def write(files, root="data"):
        for name, content in files.items():
            save(f"{root}/{name}", content)
        return root

    return write


@pytest.mark.parametrize(
    "names",
    [
        ("ham.mbox", "spam.mbox"),
        ("ham/2024.mbox", "spam/2024.mbox"),
        ("ham.mbox/mbox", "spam.mbox/mbox"),
    ],
)
def test_several_mailboxes_are_classes_merged_by_date(folder, names):
    ham, spam = mbox(mail("A", day=1), mail("C", day=3)), mbox(mail("B", day=2), mail("D", day=4))
    path = folder(dict(zip(names, [ham, spam], strict=True)))
    for paths in ([path], [f"{path}/{name.split('/')[0]}" for name in names]):
        found = [(each.text[0], *each.labels) for each in read(*paths)]
        assert found == [("A", "ham"), ("B", "spam"), ("C", "ham"), ("D", "spam")]


def test_a_maildir_s_folders_are_its_classes(folder):
    files = {
        "cur/1:2,S": mail("A", day=1),
        "new/2": mail("B", day=2),
        "tmp/3": mail("Half delivered"),
        ".Junk/cur/4:2,": mail("C", day=3),
        ".Junk/dovecot-uidlist": "3 V1",
        "subscriptions": "Junk",
    }
    assert classes(read(folder(files, "Inbox"))) == ["Inbox", "Inbox", "Junk"]


def test_files_without_dates_are_shuffled_alike_wherever_they_lie(save, folder):
    found = gist(read(folder(REVIEWS)))
    assert sorted(found) == sorted((text, (name.split("/")[0],)) for name, text in REVIEWS.items())
    assert len({labels for _, labels in found[:10]}) == 2
    backwards = dict(reversed(REVIEWS.items()))
    assert gist(read(save("a.tar", tarred(backwards)))) == found
    assert gist(read(save("a.zip", zipped(backwards)))) == found
    assert gist(read("data/good", "data/bad")) == found


def test_litter_and_notes_are_not_documents(save, folder):
    litter = ["__MACOSX/bad/._0.txt", "bad/.DS_Store", ".git/objects/1", "bad/Thumbs.db"]
    files = REVIEWS | dict.fromkeys([*litter, "vocabulary.txt", "good/README.md"], "Not a review")
    for path in (folder(files), save("a.zip", zipped(files))):
        assert classes(read(path)) == ["bad"] * 20 + ["good"] * 20


def test_a_file_that_is_not_text_is_rejected(folder):
    found = read(
        folder(
            REVIEWS
            | {"bad/scan.pdf": b"%PDF-1.7\n", "bad/a.docx": zipped({"[Content_Types].xml": ""})}
        )
    )
    assert gist(found).count("binary_format") == 2


def test_the_class_can_be_renamed_or_taken_from_further_up(folder):
    path = folder({"ham/2023/a": "A", "ham/2024/b": "B", "spam/2024/c": "C"})
    assert classes(read(path)) == ["2023", "2024", "2024"]
    assert classes(read(path, class_depth=1, label_map=("h*=good",))) == ["good", "good", "spam"]
    assert classes(read(path, class_depth=1, exclude=("ham/2023",))) == ["ham", "spam"]


def test_with_multi_label_data_copies_in_several_folders_are_one_document(folder):
    path = folder({"tin/1": "Both", "zinc/9": "Both", "zinc/2": "One", "zinc/3": "One"})
    found = sorted(gist(read(path, multi_label=True)))
    assert found == [("Both", ("tin", "zinc")), ("One", ("zinc",)), ("One", ("zinc",))]


def test_multi_label_data_can_come_from_a_header(save):
    path = save("all.mbox", mbox(mail("A", headers="X-Gmail-Labels: Work,Travel\n")))
    assert read(path, multi_label=True, label_field="X-Gmail-Labels")[0].labels == (
        "Travel",
        "Work",
    )


def test_linked_folders_are_followed_but_not_in_circles(folder, tmp_path):
    folder({"a.txt": "A"}, "elsewhere")
    path = folder({"ham/b.txt": "B"})
    (tmp_path / "data/spam").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "data/ham/again").symlink_to(tmp_path / "data")
    assert classes(read(path)) == ["ham", "spam"]


def test_a_class_keeps_its_documents_though_it_has_a_folder_inside(folder):
    path = folder({"ham/a": "A", "ham/b": "B", "ham/old/c": "C", "spam/d": "D"})
    assert classes(read(path)) == ["ham", "ham", "old", "spam"]


def test_mail_is_its_subject_and_body_and_no_other_header(folder):
    headers = "Newsgroups: sci.space\nX-Spam-Flag: YES\n"
    path = folder({"space/1": mail("Orbits", "Round\n", headers=headers)})
    assert gist(read(path)) == [("Orbits\nRound", ("space",))]
    [found] = read(path, label_field="X-Spam-Flag", feature_fields=("from",))
    assert (found.labels, found.fields) == (("YES",), (("from", "a@example.com"),))
