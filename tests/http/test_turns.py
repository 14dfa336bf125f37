from concurrent.futures import ThreadPoolExecutor, wait

from streamclf_connectors.http.turns import Parts, Turns


def request(turns, parts):
    turns.join_queue()
    with turns.turn(parts):
        return parts


def test_a_request_gets_only_the_parts_that_the_loop_has_let_go():
    turns = Turns()
    turns.take_all()
    with ThreadPoolExecutor(2) as threads:
        model, both = (threads.submit(request, turns, parts) for parts in (Parts.MODEL, Parts.ALL))
        assert not wait([model, both], 0.1).done
        turns.keep_only(Parts.LEDGER)
        model.result()
        assert not wait([both], 0.1).done
        turns.keep_only(Parts.NOTHING)
        both.result()


def test_the_loop_waits_for_the_request_in_hand_but_not_for_all_that_queue():
    turns = Turns()
    for _ in range(2):
        turns.join_queue()
    with ThreadPoolExecutor(1) as threads:
        with turns.turn(Parts.MODEL):
            loop = threads.submit(turns.take_all)
            assert not wait([loop], 0.1).done
        loop.result()
