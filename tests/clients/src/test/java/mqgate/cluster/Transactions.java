package mqgate.cluster;

import javax.jms.JMSException;
import javax.jms.Session;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import mqgate.cluster.History.Outcome;
import mqgate.openwire.Clients;

/** One session's transactions. After an exception from any call, the session needs {@link #recover} or a close. */
abstract class Transactions {
    /** Of the current one, so far. */
    Outcome outcome;

    void begin() throws XAException {
        outcome = Outcome.ROLLED_BACK;
    }

    /** As a pool does when the application gives its session back and takes it again. */
    void rejoin() throws XAException {
    }

    /** For one that has done nothing. */
    void dismiss() throws XAException {
    }

    abstract void commit() throws JMSException, XAException;

    abstract void rollBack() throws JMSException, XAException;

    /** False if it takes a new connection. */
    abstract boolean recover() throws JMSException;

    static final class Local extends Transactions {
        private final Session session;

        Local(Session session) {
            this.session = session;
        }

        @Override
        void commit() throws JMSException {
            outcome = Outcome.UNKNOWN;
            session.commit();
            outcome = Outcome.COMMITTED;
        }

        @Override
        void rollBack() throws JMSException {
            session.rollback();
        }

        @Override
        boolean recover() throws JMSException {
            session.rollback();
            return true;
        }
    }

    /** A transaction manager, which outlasts its connections. A branch that it has heard prepared commits. */
    static final class Global extends Transactions {
        private XAResource resource;
        private Xid unfinished;
        private boolean wasRefused;

        /** Gives the verdict that the last connection could not. */
        Global on(XAResource next) throws XAException {
            resource = next;
            finish();
            return this;
        }

        boolean isFinished() {
            return unfinished == null;
        }

        @Override
        void begin() throws XAException {
            super.begin();
            unfinished = Clients.xid();
            wasRefused = false;
            resource.start(unfinished, XAResource.TMNOFLAGS);
        }

        @Override
        void rejoin() throws XAException {
            resource.end(unfinished, XAResource.TMSUCCESS);
            resource.start(unfinished, XAResource.TMJOIN);
        }

        @Override
        void dismiss() throws XAException {
            rollBack();
        }

        @Override
        void commit() throws XAException {
            resource.end(unfinished, XAResource.TMSUCCESS);
            try {
                resource.prepare(unfinished);
            } catch (XAException failure) {
                wasRefused = failure.errorCode == XAException.XA_RBROLLBACK;
                throw failure;
            }
            outcome = Outcome.COMMITTED;
            finish();
        }

        @Override
        void rollBack() throws XAException {
            resource.end(unfinished, XAResource.TMSUCCESS);
            finish();
        }

        @Override
        boolean recover() {
            try {
                if (wasRefused) {
                    finish();
                }
            } catch (XAException failure) {
                return false;
            }
            return wasRefused;
        }

        private void finish() throws XAException {
            if (unfinished != null && outcome == Outcome.COMMITTED) {
                resource.commit(unfinished, false);
            } else if (unfinished != null) {
                try {
                    resource.rollback(unfinished);
                } catch (XAException failure) {
                    if (failure.errorCode != XAException.XAER_NOTA) {
                        throw failure;
                    }
                }
            }
            unfinished = null;
        }
    }
}
