package kafkaconn

// These are for the test on Apache Kafka, whose rig imports this package.

const Password = password

var TryLogins = testLogins
