// Runs librdkafka's mock broker on a free loopback port. It prints the address, and ends when its input closes.
#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>
#include <stdio.h>

enum { FETCH_REQUEST = 1, NEWEST_FETCH_VERSION = 10 };

int main(void) {
  char problem[512] = "The mock broker did not start.";
  rd_kafka_conf_t *options = rd_kafka_conf_new();
  // The owner connects to no broker, and would log a notice about that.
  rd_kafka_conf_set(options, "log_level", "3", NULL, 0);
  rd_kafka_t *owner = rd_kafka_new(RD_KAFKA_PRODUCER, options, problem, sizeof problem);
  rd_kafka_mock_cluster_t *cluster = owner == NULL ? NULL : rd_kafka_mock_cluster_new(owner, 1);
  if (cluster == NULL) {
    fprintf(stderr, "%s\n", problem);
    return 1;
  }
  // kafkajs and the mock do not understand each other in later versions of this request.
  rd_kafka_mock_set_apiversion(cluster, FETCH_REQUEST, 0, NEWEST_FETCH_VERSION);

  printf("%s\n", rd_kafka_mock_cluster_bootstraps(cluster));
  fflush(stdout);
  while (getchar() != EOF) continue;
  return 0;
}
