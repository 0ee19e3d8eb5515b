"""Changes to the user's marks, expressed in sessions and messages of a snapshot."""

from oc_tui.models import Session
from oc_tui.repository.sessions import SessionRepository, get_preference_key
from oc_tui.repository.stars import compute_message_digest
from oc_tui.user_data.store import (
    MarkTransaction,
    MessageStar,
    SessionIdentity,
    UserDataStore,
    compute_persistent_digest,
)


def set_pinned(
    repository: SessionRepository, transaction: MarkTransaction, session: Session, is_pinned: bool
) -> None:
    identity, lineage = (session.agent, session.id), repository.lineage
    # Pinning an earlier transcript of a chat leaves the later ones as they are.
    for successor in lineage.list_successors(identity):
        if successor not in repository.stored_user_data.pins:
            transaction.set_pinned(successor, _get_effective_pin(repository, successor))
    _remove_inherited_pin(repository, transaction, identity)
    transaction.set_pinned(identity, is_pinned)


def set_title(
    repository: SessionRepository, transaction: MarkTransaction, session: Session, title: str
) -> None:
    identity = session.agent, session.id
    transaction.set_title(identity, title)
    for predecessor in () if title else repository.lineage.iterate_predecessors(identity):
        transaction.set_title(predecessor, None)


def set_message_starred(
    repository: SessionRepository,
    transaction: MarkTransaction,
    session: Session,
    message_index: int,
    is_starred: bool,
) -> None:
    transaction.remove_message_stars(repository.stars.find_keys(session, message_index))
    if is_starred:
        message = repository.snapshot.load_message(session.rowid, message_index)
        star = MessageStar(session.id, compute_message_digest(message))
        transaction.add_message_star((session.agent, message.timestamp, message.id), star)


def set_command_starred(
    repository: SessionRepository,
    transaction: MarkTransaction,
    text: str,
    is_starred: bool,
    session: Session | None,
) -> None:
    """Removing the star of a command also removes the stars of the messages that contain it."""
    digest = compute_persistent_digest(text)
    if is_starred:
        session = session or _find_command_session(repository, digest)
        transaction.add_command_star(digest, (session.agent, session.id) if session else ("", ""))
        return
    transaction.remove_command_star(digest)
    for uid in repository.list_command_uids(digest):
        for location in repository.stars.locations_by_uid.get(uid, ()):
            transaction.remove_message_stars(repository.stars.find_keys(*location))


def remove_session_marks(
    repository: SessionRepository, transaction: MarkTransaction, identity: SessionIdentity
) -> None:
    """Remove a session's own and inherited marks. Its successors keep those that they inherited."""
    lineage = repository.lineage
    inherited_marks = lineage.inherit_marks(repository.stored_user_data)
    for successor in lineage.list_successors(identity):
        transaction.set_pinned(successor, inherited_marks.pins.get(successor))
        transaction.set_title(successor, inherited_marks.titles.get(successor))
    for predecessor in lineage.iterate_predecessors(identity):
        transaction.set_title(predecessor, None)
    _remove_inherited_pin(repository, transaction, identity)
    transaction.remove_session_marks(identity)
    if any(map(inherited_marks.pins.get, lineage.iterate_predecessors(identity))):
        transaction.set_pinned(identity, False)


def complete_stars(repository: SessionRepository, store: UserDataStore) -> bool:
    """Record the session of each star that lacks one, as in format 1. Return whether any was found."""
    user_data = repository.stored_user_data
    message_stars = {}
    if not all(star.session_id for star in user_data.starred_messages.values()):
        for locations in repository.stars.locations_by_uid.values():
            session, message_index = min(locations, key=lambda location: get_preference_key(location[0]))
            digest = compute_message_digest(repository.snapshot.load_message(session.rowid, message_index))
            for key in repository.stars.find_keys(session, message_index):
                if not user_data.starred_messages[key].session_id:
                    message_stars[key] = MessageStar(session.id, digest)
    command_sessions = {
        digest: command_session
        for digest, (_, session_id) in user_data.starred_commands.items()
        if not session_id and (command_session := _find_command_session(repository, digest))
    }
    if not (message_stars or command_sessions):
        return False
    with store.begin_write() as transaction:
        for key, star in message_stars.items():
            transaction.complete_message_star(key, star)
        for digest, session in command_sessions.items():
            transaction.complete_command_star(digest, (session.agent, session.id))
    return True


def _get_effective_pin(repository: SessionRepository, identity: SessionIdentity) -> bool:
    session = repository.get_session(*identity)
    inherited_pins = repository.lineage.inherit_marks(repository.stored_user_data).pins
    return inherited_pins.get(identity, bool(session and session.pinned))


def _remove_inherited_pin(
    repository: SessionRepository, transaction: MarkTransaction, identity: SessionIdentity
) -> None:
    """Remove the pin that `identity` inherits, which would otherwise show on its predecessor again."""
    pins = repository.stored_user_data.pins
    origin = next(filter(pins.__contains__, repository.lineage.iterate_predecessors(identity)), None)
    if origin and identity not in pins:
        transaction.set_pinned(origin, False)


def _find_command_session(repository: SessionRepository, digest: str) -> Session | None:
    """Return the session of the command's latest occurrence."""
    locations = repository.locate_messages(repository.list_command_uids(digest)[-1:], None)
    return locations[0][0] if locations else None
