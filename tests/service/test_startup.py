import subprocess
import sys

AFTER_WARMING_UP = """
import gc
from streamclf.service.startup import warm_up
from streamclf.kernels.compiler import Kernel
from streamclf.model.model import Model
from streamclf.records import Document
from streamclf.settings import ModelSettings

def loaded():
    return sum(len(each.signatures) for each in gc.get_objects() if type(each) is Kernel)

warm_up(ModelSettings())
before, model = loaded(), Model(ModelSettings())
for text in "plain", "Größe", "ﷺ e\\u0301", "申请" * 5000, "":
    for fields in (), (("channel", "mail"), ("amount", 30.0)):
        model.process([Document("", text, (text[:1] or "none",), fields), Document("", text)])
print(before, loaded())
"""


def test_no_kind_of_text_waits_for_a_kernel_once_a_service_has_warmed_up():
    before, after = subprocess.check_output([sys.executable, "-c", AFTER_WARMING_UP]).split()
    assert int(after) == int(before) > 0
