from concurrent.futures import ThreadPoolExecutor, wait

from streamclf.service.turns import Parts, Turns


def request(turns, parts):
    turns.join_queue(parts)
    with turns.turn(parts):
        return parts


def test_a_request_gets_only_the_parts_that_the_loop_has_let_go():
    turns = Turns()
    turns.take(Parts.LEDGER)
    turns.take(Parts.MODEL)
    with ThreadPoolExecutor(2) as threads:
        model, both = (threads.submit(request, turns, parts) for parts in (Parts.MODEL, Parts.ALL))
        assert not wait([model, both], 0.1).done
        turns.release(Parts.MODEL)
        model.result()
        assert not wait([both], 0.1).done
        turns.release(Parts.LEDGER)
        both.result()


def test_the_loop_waits_for_the_request_in_hand_but_not_for_all_that_queue():
    turns = Turns()
    for _ in range(2):
        turns.join_queue(Parts.MODEL)
    with ThreadPoolExecutor(1) as threads:
        with turns.turn(Parts.MODEL):
            turns.take(Parts.LEDGER)
            loop = threads.submit(turns.take, Parts.MODEL)
            assert not wait([loop], 0.1).done
        loop.result()
